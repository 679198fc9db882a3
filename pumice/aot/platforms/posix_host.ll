; A built library as the host of the pool in `runtime/drivers/cpu/workers.ll`.
; `glue/workers.h` makes the threads, and a POSIX semaphore as the alarm of each.

@nap.time = private constant { i64, i64 } { i64 0, i64 20000 }

declare i32 @sem_wait(ptr)
declare i32 @sem_post(ptr)
declare i32 @nanosleep(ptr, ptr)

define internal void @host.sleep(ptr %alarm) nounwind {
entry:
  br label %wait
wait:
  %status = call i32 @sem_wait(ptr %alarm)
  %was.interrupted = icmp ne i32 %status, 0
  br i1 %was.interrupted, label %wait, label %done
done:
  ret void
}

define internal void @host.wake(ptr %alarm) nounwind {
  call i32 @sem_post(ptr %alarm)
  ret void
}

define internal void @host.nap(ptr %watch) nounwind {
  call i32 @nanosleep(ptr @nap.time, ptr null)
  ret void
}

; Kernels are never stopped: signals are the program's own affair.
define internal ptr @host.stop.check() nounwind {
  ret ptr null
}

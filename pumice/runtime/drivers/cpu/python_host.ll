; Python as the host of the pool in `workers.ll`: how its threads sleep, and when its kernels stop.
; `stopping.py` explains the rules for stopping.

%Launch = type { %Job, ptr, ptr, i64, i64 }
; 0: job  1: a lock that is never free
; On a stream there are also 2: the stream's limit  3: this launch's place in the stream
; 4: the bytes in a block's frame if the kernel runs in rounds, and otherwise 0
%Watch = type { i64, i64, ptr, ptr, i64, i64 }
; 0: whether to stop  1: whether a thread has  2: launch  3: the launcher's Python thread
; 4: when to act next  5: whether a signal handler has raised

@main_thread = external global i64
@in_handler = external global i64

declare i32 @clock_gettime(i32, ptr)
declare i32 @PyThread_acquire_lock(ptr, i32)
declare i32 @PyThread_acquire_lock_timed(ptr, i64, i32)
declare void @PyThread_release_lock(ptr)
declare i64 @PyThread_get_thread_ident()
declare i32 @PyErr_CheckSignals()
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)

; An alarm is one of Python's own locks, which every platform has and which need no GIL.
define internal void @host.sleep(ptr %alarm) nounwind {
  call i32 @PyThread_acquire_lock(ptr %alarm, i32 1)
  ret void
}

define internal void @host.wake(ptr %alarm) nounwind {
  call void @PyThread_release_lock(ptr %alarm)
  ret void
}

define internal void @host.nap(ptr %watch) nounwind {
  %place.launch = getelementptr %Watch, ptr %watch, i32 0, i32 2
  %launch = load ptr, ptr %place.launch
  %place.lock = getelementptr %Launch, ptr %launch, i32 0, i32 1
  %never.free = load ptr, ptr %place.lock
  call i32 @PyThread_acquire_lock_timed(ptr %never.free, i64 20, i32 0)
  call void @decide(ptr %watch)
  ret void
}

define internal ptr @host.stop.check() nounwind {
  ret ptr @must.stop
}

define internal i64 @nanoseconds() nounwind {
  %time = alloca [2 x i64]
  call i32 @clock_gettime(i32 $CLOCK, ptr %time)
  %seconds = load i64, ptr %time
  %place.rest = getelementptr i64, ptr %time, i64 1
  %rest = load i64, ptr %place.rest
  %whole = mul i64 %seconds, 1000000000
  %sum = add i64 %whole, %rest
  ret i64 %sum
}

; Decide whether the launch must stop. Only the launcher does this.
define internal void @decide(ptr %watch) nounwind {
entry:
  %place.launch = getelementptr %Watch, ptr %watch, i32 0, i32 2
  %launch = load ptr, ptr %place.launch
  %place.due = getelementptr %Watch, ptr %watch, i32 0, i32 4
  %place.raised = getelementptr %Watch, ptr %watch, i32 0, i32 5
  %place.limit = getelementptr %Launch, ptr %launch, i32 0, i32 2
  %limit = load ptr, ptr %place.limit
  %is.queued = icmp ne ptr %limit, null
  br i1 %is.queued, label %on.stream, label %on.caller
on.stream:
  %place.number = getelementptr %Launch, ptr %launch, i32 0, i32 3
  %number = load i64, ptr %place.number
  %stop.before = load atomic i64, ptr %limit monotonic, align 8
  %is.stopped = icmp ult i64 %number, %stop.before
  br i1 %is.stopped, label %stop, label %done
on.caller:
  %own = call i64 @PyThread_get_thread_ident()
  %main = load i64, ptr @main_thread
  %has.signals = icmp eq i64 %own, %main
  br i1 %has.signals, label %time, label %done
time:
  %now = call i64 @nanoseconds()
  %due = load i64, ptr %place.due
  %is.due = icmp uge i64 %now, %due
  br i1 %is.due, label %act, label %done
act:
  %raised = load i64, ptr %place.raised
  %has.raised = icmp ne i64 %raised, 0
  br i1 %has.raised, label %stop, label %begin
begin:
  %is.first = icmp eq i64 %due, 0
  br i1 %is.first, label %put.off, label %handle
handle:
  %place.thread = getelementptr %Watch, ptr %watch, i32 0, i32 3
  %thread = load ptr, ptr %place.thread
  call void @PyEval_RestoreThread(ptr %thread)
  %was.in.handler = load i64, ptr @in_handler
  store i64 1, ptr @in_handler
  %status = call i32 @PyErr_CheckSignals()
  store i64 %was.in.handler, ptr @in_handler
  call ptr @PyEval_SaveThread()
  %raises = icmp ne i32 %status, 0
  br i1 %raises, label %note, label %put.off
note:
  store i64 1, ptr %place.raised
  br label %put.off
put.off:
  %delay = phi i64 [$INTERVAL, %begin], [$INTERVAL, %handle], [$GRACE, %note]
  %after = call i64 @nanoseconds()
  %next = add i64 %after, %delay
  store i64 %next, ptr %place.due
  br label %done
stop:
  store atomic i64 1, ptr %watch monotonic, align 8
  br label %done
done:
  ret void
}

; Return whether the calling thread must leave the kernel.
define internal zeroext i1 @must.stop(ptr %share) nounwind {
entry:
  %place.watch = getelementptr %Share, ptr %share, i32 0, i32 7
  %watch = load ptr, ptr %place.watch
  %place.part = getelementptr %Share, ptr %share, i32 0, i32 10
  %part = load i64, ptr %place.part
  %is.launcher = icmp eq i64 %part, 0
  br i1 %is.launcher, label %decide, label %answer
decide:
  call void @decide(ptr %watch)
  br label %answer
answer:
  %order = load atomic i64, ptr %watch monotonic, align 8
  %must.stop = icmp ne i64 %order, 0
  br i1 %must.stop, label %stop, label %go.on
stop:
  %place.stopped = getelementptr %Watch, ptr %watch, i32 0, i32 1
  store atomic i64 1, ptr %place.stopped monotonic, align 8
  ret i1 true
go.on:
  ret i1 false
}

; Run a job without the GIL, which the caller holds, and return whether any of it was left undone.
; Python sees a signal handler's exception when this returns.
define zeroext i1 @launch(ptr %arguments, ptr %scratch, ptr %launch) nounwind {
entry:
  %watch = alloca %Watch
  store %Watch zeroinitializer, ptr %watch
  %place.launch = getelementptr %Watch, ptr %watch, i32 0, i32 2
  store ptr %launch, ptr %place.launch
  %thread = call ptr @PyEval_SaveThread()
  %place.thread = getelementptr %Watch, ptr %watch, i32 0, i32 3
  store ptr %thread, ptr %place.thread
  %place.frame = getelementptr %Launch, ptr %launch, i32 0, i32 4
  %frame.bytes = load i64, ptr %place.frame
  %is.ordinary = icmp eq i64 %frame.bytes, 0
  br i1 %is.ordinary, label %once, label %in.rounds
once:
  call void @${PREFIX}run(ptr %arguments, ptr %scratch, ptr %launch, ptr %watch)
  br label %done
in.rounds:
  call void @${PREFIX}run_rounds(ptr %arguments, ptr %scratch, ptr %launch, ptr %watch, i64 %frame.bytes)
  br label %done
done:
  call void @PyEval_RestoreThread(ptr %thread)
  %place.stopped = getelementptr %Watch, ptr %watch, i32 0, i32 1
  %stopped = load i64, ptr %place.stopped
  %has.stopped = icmp ne i64 %stopped, 0
  ret i1 %has.stopped
}

; The native half of `stopping.py`, which says how it works. It is linked with `workers.ll`.

%Watch = type { i64, i64, ptr, i64, ptr, i64, i64 }
; whether to stop, whether a thread has, the stream's limit and this launch's place in that stream,
; the launcher's Python thread, when to act next, and whether a signal handler has raised

@main_thread = external global i64
@in_handler = external global i64

declare i32 @clock_gettime(i32, ptr)
declare i64 @PyThread_get_thread_ident()
declare i32 @PyErr_CheckSignals()
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)

define internal i64 @nanoseconds() {
  %time = alloca {i64, i64}
  call i32 @clock_gettime(i32 $CLOCK, ptr %time)
  %parts = load {i64, i64}, ptr %time
  %seconds = extractvalue {i64, i64} %parts, 0
  %rest = extractvalue {i64, i64} %parts, 1
  %whole = mul i64 %seconds, 1000000000
  %sum = add i64 %whole, %rest
  ret i64 %sum
}

; Let go of the GIL. Python sees a handler's exception when the launch returns.
define internal void @start.watch(ptr %watch, ptr %limit, i64 %place) {
  %thread = call ptr @PyEval_SaveThread()
  %with.limit = insertvalue %Watch zeroinitializer, ptr %limit, 2
  %with.place = insertvalue %Watch %with.limit, i64 %place, 3
  %fresh = insertvalue %Watch %with.place, ptr %thread, 4
  store %Watch %fresh, ptr %watch
  ret void
}

; Take the GIL again, and say whether some of the work was left undone.
define internal i1 @end.watch(ptr %watch) {
  %held = load %Watch, ptr %watch
  %thread = extractvalue %Watch %held, 4
  call void @PyEval_RestoreThread(ptr %thread)
  %stopped = extractvalue %Watch %held, 1
  %has.stopped = icmp ne i64 %stopped, 0
  ret i1 %has.stopped
}

; Decide whether to stop. Only the launcher does this.
define internal void @tend(ptr %watch) {
entry:
  %held = load %Watch, ptr %watch
  %place.due = getelementptr %Watch, ptr %watch, i32 0, i32 5
  %limit = extractvalue %Watch %held, 2
  %is.queued = icmp ne ptr %limit, null
  br i1 %is.queued, label %on.stream, label %on.caller
on.stream:
  %place = extractvalue %Watch %held, 3
  %stop.before = load atomic i64, ptr %limit monotonic, align 8
  %is.stopped = icmp ult i64 %place, %stop.before
  br i1 %is.stopped, label %stop, label %done
on.caller:
  %own = call i64 @PyThread_get_thread_ident()
  %main = load i64, ptr @main_thread
  %has.signals = icmp eq i64 %own, %main
  br i1 %has.signals, label %time, label %done
time:
  %now = call i64 @nanoseconds()
  %due = extractvalue %Watch %held, 5
  %is.due = icmp uge i64 %now, %due
  br i1 %is.due, label %act, label %done
act:
  %raised = extractvalue %Watch %held, 6
  %has.raised = icmp ne i64 %raised, 0
  br i1 %has.raised, label %stop, label %begin
begin:
  %is.first = icmp eq i64 %due, 0
  br i1 %is.first, label %put.off, label %handle
handle:
  %thread = extractvalue %Watch %held, 4
  call void @PyEval_RestoreThread(ptr %thread)
  %was.in.handler = load i64, ptr @in_handler
  store i64 1, ptr @in_handler
  %status = call i32 @PyErr_CheckSignals()
  store i64 %was.in.handler, ptr @in_handler
  call ptr @PyEval_SaveThread()
  %raises = icmp ne i32 %status, 0
  br i1 %raises, label %note, label %put.off
note:
  %place.raised = getelementptr %Watch, ptr %watch, i32 0, i32 6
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

; Whether the calling thread must leave the kernel.
define internal i1 @obeys(ptr %watch) {
entry:
  %order = load atomic i64, ptr %watch monotonic, align 8
  %must.stop = icmp ne i64 %order, 0
  br i1 %must.stop, label %note, label %done
note:
  %place.stopped = getelementptr %Watch, ptr %watch, i32 0, i32 1
  store atomic i64 1, ptr %place.stopped monotonic, align 8
  br label %done
done:
  ret i1 %must.stop
}

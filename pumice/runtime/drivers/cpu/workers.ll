; The native half of `workers.py`, which says how it works.

%Mailbox = type { i64, ptr, [112 x i8] }  ; state, and the lock that the worker sleeps on
%Job = type { ptr, i64, i64, i64, i64, i64, i64, ptr, ptr, ptr, i64 }
; entry, the grid's x, y and z, parts, chunk, bytes in a slot, mailboxes, a lock that is never free,
; and for a launch on a stream, that stream's limit and the launch's place in it
%Slot = type { i64, i64, [112 x i8], %Share, ptr, ptr, ptr }
; next, end, share, and in the first slot the job, its arguments and its watch
%Share = type { i64, i64, i64, i64, i64, ptr, ptr, ptr, ptr, i64, i64 }
; what a kernel takes, then the watch, the first slot, this thread's part, and the parts that it has
; emptied

declare i32 @PyThread_acquire_lock(ptr, i32)
declare i32 @PyThread_acquire_lock_timed(ptr, i64, i32)
declare void @PyThread_release_lock(ptr)

; Offer the job to each of its workers that has nothing to do.
define internal void @recruit(ptr %slots, %Job %job) {
entry:
  %parts = extractvalue %Job %job, 4
  %mailboxes = extractvalue %Job %job, 7
  %offer = ptrtoint ptr %slots to i64
  br label %look
look:
  %part = phi i64 [1, %entry], [%following, %next]
  %mailbox = getelementptr %Mailbox, ptr %mailboxes, i64 %part
  %state = load atomic i64, ptr %mailbox monotonic, align 8
  %is.free = icmp ule i64 %state, 2
  br i1 %is.free, label %post, label %next
post:
  %swap = cmpxchg ptr %mailbox, i64 %state, i64 %offer acq_rel monotonic
  %is.posted = extractvalue {i64, i1} %swap, 1
  %was.asleep = icmp eq i64 %state, 2
  %must.wake = and i1 %is.posted, %was.asleep
  br i1 %must.wake, label %wake, label %next
wake:
  %place.lock = getelementptr %Mailbox, ptr %mailbox, i32 0, i32 1
  %lock = load ptr, ptr %place.lock
  call void @PyThread_release_lock(ptr %lock)
  br label %next
next:
  %following = add i64 %part, 1
  %goes.on = icmp ult i64 %following, %parts
  br i1 %goes.on, label %look, label %done
done:
  ret void
}

define internal %Job @job.of(ptr %slots) {
  %place = getelementptr %Slot, ptr %slots, i32 0, i32 4
  %address = load ptr, ptr %place
  %job = load %Job, ptr %address
  ret %Job %job
}

define internal ptr @slot(ptr %slots, %Job %job, i64 %part) {
  %bytes = extractvalue %Job %job, 6
  %offset = mul i64 %bytes, %part
  %slot = getelementptr i8, ptr %slots, i64 %offset
  ret ptr %slot
}

; Give a share the next chunk of its own part or, once that is empty, of a later one.
define internal zeroext i1 @more(ptr %share) {
entry:
  %held = load %Share, ptr %share
  %slots = extractvalue %Share %held, 8
  %own = extractvalue %Share %held, 9
  %emptied.before = extractvalue %Share %held, 10
  %job = call %Job @job.of(ptr %slots)
  %parts = extractvalue %Job %job, 4
  %chunk = extractvalue %Job %job, 5
  br label %try
try:
  %emptied = phi i64 [%emptied.before, %entry], [%following, %empty]
  %sum = add i64 %own, %emptied
  %part = urem i64 %sum, %parts
  %slot = call ptr @slot(ptr %slots, %Job %job, i64 %part)
  %first = atomicrmw add ptr %slot, i64 %chunk monotonic
  %place.end = getelementptr %Slot, ptr %slot, i32 0, i32 1
  %end = load i64, ptr %place.end
  %has.blocks = icmp ult i64 %first, %end
  br i1 %has.blocks, label %take, label %empty
empty:
  %following = add i64 %emptied, 1
  %goes.on = icmp ult i64 %following, %parts
  br i1 %goes.on, label %try, label %none
none:
  ret i1 false
take:
  %beyond = add i64 %first, %chunk
  %is.whole = icmp ult i64 %beyond, %end
  %last = select i1 %is.whole, i64 %beyond, i64 %end
  %with.first = insertvalue %Share %held, i64 %first, 3
  %with.last = insertvalue %Share %with.first, i64 %last, 4
  %updated = insertvalue %Share %with.last, i64 %emptied, 10
  store %Share %updated, ptr %share
  %is.launcher = icmp eq i64 %own, 0
  br i1 %is.launcher, label %offer, label %taken
offer:
  call void @recruit(ptr %slots, %Job %job)
  br label %taken
taken:
  ret i1 true
}

define internal zeroext i1 @must.stop(ptr %share) {
entry:
  %held = load %Share, ptr %share
  %watch = extractvalue %Share %held, 7
  %own = extractvalue %Share %held, 9
  %is.launcher = icmp eq i64 %own, 0
  br i1 %is.launcher, label %decide, label %answer
decide:
  call void @tend(ptr %watch)
  br label %answer
answer:
  %must.stop = call i1 @obeys(ptr %watch)
  ret i1 %must.stop
}

; A launcher's share, which has no blocks yet.
define internal %Share @share.of(%Job %job, ptr %watch) {
  %x = extractvalue %Job %job, 1
  %y = extractvalue %Job %job, 2
  %z = extractvalue %Job %job, 3
  %with.x = insertvalue %Share zeroinitializer, i64 %x, 0
  %with.y = insertvalue %Share %with.x, i64 %y, 1
  %with.z = insertvalue %Share %with.y, i64 %z, 2
  %with.question = insertvalue %Share %with.z, ptr @must.stop, 6
  %share = insertvalue %Share %with.question, ptr %watch, 7
  ret %Share %share
}

; Run chunks until there are none.
define internal void @take.part(ptr %slots, i64 %part) {
  %job = call %Job @job.of(ptr %slots)
  %slot = call ptr @slot(ptr %slots, %Job %job, i64 %part)
  %place.watch = getelementptr %Slot, ptr %slots, i32 0, i32 6
  %watch = load ptr, ptr %place.watch
  %empty = call %Share @share.of(%Job %job, ptr %watch)
  %with.more = insertvalue %Share %empty, ptr @more, 5
  %with.slots = insertvalue %Share %with.more, ptr %slots, 8
  %fresh = insertvalue %Share %with.slots, i64 %part, 9
  %share = getelementptr %Slot, ptr %slot, i32 0, i32 3
  store %Share %fresh, ptr %share
  %has.blocks = call zeroext i1 @more(ptr %share)
  br i1 %has.blocks, label %run, label %done
run:
  %entry = extractvalue %Job %job, 0
  %place.arguments = getelementptr %Slot, ptr %slots, i32 0, i32 5
  %arguments = load ptr, ptr %place.arguments
  %pool = getelementptr i8, ptr %slot, i64 $HEADER_BYTES
  call void %entry(ptr %arguments, ptr %pool, ptr %share)
  br label %done
done:
  ret void
}

; A worker's whole life.
define void @serve(ptr %mailbox, i64 %part) {
entry:
  br label %look
look:
  %spins = phi i64 [0, %entry], [0, %work], [0, %sleep], [%more.spins, %spin], [0, %doze], [0, %accept]
  %state = load atomic i64, ptr %mailbox monotonic, align 8
  %is.offered = icmp ne i64 %state, 0
  br i1 %is.offered, label %accept, label %spin
accept:
  %busy = or i64 %state, 1
  %swap = cmpxchg ptr %mailbox, i64 %state, i64 %busy acquire monotonic
  %is.accepted = extractvalue {i64, i1} %swap, 1
  br i1 %is.accepted, label %work, label %look
work:
  %slots = inttoptr i64 %state to ptr
  call void @take.part(ptr %slots, i64 %part)
  store atomic i64 0, ptr %mailbox release, align 8
  br label %look
spin:
  $PAUSE
  %more.spins = add i64 %spins, 1
  %is.patient = icmp ult i64 %spins, $SPINS
  br i1 %is.patient, label %look, label %doze
doze:
  %announced = cmpxchg ptr %mailbox, i64 0, i64 2 monotonic monotonic
  %may.sleep = extractvalue {i64, i1} %announced, 1
  br i1 %may.sleep, label %sleep, label %look
sleep:
  %place.lock = getelementptr %Mailbox, ptr %mailbox, i32 0, i32 1
  %lock = load ptr, ptr %place.lock
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  br label %look
}

; Cut the grid into parts, take one, and return when all are done.
define internal void @share.out(ptr %arguments, ptr %slots, ptr %address, i64 %blocks, ptr %watch) {
entry:
  %job = load %Job, ptr %address
  %place.job = getelementptr %Slot, ptr %slots, i32 0, i32 4
  store ptr %address, ptr %place.job
  %place.arguments = getelementptr %Slot, ptr %slots, i32 0, i32 5
  store ptr %arguments, ptr %place.arguments
  %place.watch = getelementptr %Slot, ptr %slots, i32 0, i32 6
  store ptr %watch, ptr %place.watch
  %parts = extractvalue %Job %job, 4
  %mailboxes = extractvalue %Job %job, 7
  %never.free = extractvalue %Job %job, 8
  %offer = ptrtoint ptr %slots to i64
  %busy = or i64 %offer, 1
  br label %cut
cut:
  %part = phi i64 [0, %entry], [%following, %cut]
  %start = phi i64 [0, %entry], [%end, %cut]
  %blocks.left = sub i64 %blocks, %start
  %parts.left = sub i64 %parts, %part
  %size = udiv i64 %blocks.left, %parts.left
  %end = add i64 %start, %size
  %slot = call ptr @slot(ptr %slots, %Job %job, i64 %part)
  store i64 %start, ptr %slot
  %place.end = getelementptr %Slot, ptr %slot, i32 0, i32 1
  store i64 %end, ptr %place.end
  %following = add i64 %part, 1
  %cuts.on = icmp ult i64 %following, %parts
  br i1 %cuts.on, label %cut, label %run
run:
  call void @take.part(ptr %slots, i64 0)
  br label %withdraw
withdraw:
  %worker = phi i64 [1, %run], [%next.worker, %next]
  %mailbox = getelementptr %Mailbox, ptr %mailboxes, i64 %worker
  cmpxchg ptr %mailbox, i64 %offer, i64 0 monotonic monotonic
  br label %look
look:
  %spins = phi i64 [0, %withdraw], [%more.spins, %spin], [%spins, %nap]
  %state = load atomic i64, ptr %mailbox acquire, align 8
  %is.busy = icmp eq i64 %state, %busy
  br i1 %is.busy, label %spin, label %next
spin:
  $PAUSE
  %more.spins = add i64 %spins, 1
  %is.patient = icmp ult i64 %spins, $SPINS
  br i1 %is.patient, label %look, label %nap
nap:
  call i32 @PyThread_acquire_lock_timed(ptr %never.free, i64 20, i32 0)
  call void @tend(ptr %watch)
  br label %look
next:
  %next.worker = add i64 %worker, 1
  %waits.on = icmp ult i64 %next.worker, %parts
  br i1 %waits.on, label %withdraw, label %done
done:
  ret void
}

; Run a job, and say whether it was stopped. The caller holds the GIL.
define zeroext i1 @launch(ptr %arguments, ptr %scratch, ptr %address) {
entry:
  %watch = alloca %Watch
  %share = alloca %Share
  %job = load %Job, ptr %address
  %limit = extractvalue %Job %job, 9
  %place = extractvalue %Job %job, 10
  call void @start.watch(ptr %watch, ptr %limit, i64 %place)
  %x = extractvalue %Job %job, 1
  %y = extractvalue %Job %job, 2
  %z = extractvalue %Job %job, 3
  %plane = mul i64 %x, %y
  %blocks = mul i64 %plane, %z
  %parts = extractvalue %Job %job, 4
  %is.alone = icmp eq i64 %parts, 1
  br i1 %is.alone, label %alone, label %together
alone:
  %empty = call %Share @share.of(%Job %job, ptr %watch)
  %whole = insertvalue %Share %empty, i64 %blocks, 4
  store %Share %whole, ptr %share
  %kernel = extractvalue %Job %job, 0
  call void %kernel(ptr %arguments, ptr %scratch, ptr %share)
  br label %done
together:
  call void @share.out(ptr %arguments, ptr %scratch, ptr %address, i64 %blocks, ptr %watch)
  br label %done
done:
  %was.stopped = call i1 @end.watch(ptr %watch)
  ret i1 %was.stopped
}

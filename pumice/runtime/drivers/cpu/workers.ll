; The pool of threads that share a launch's blocks, for Python and for built libraries alike.
;
; A grid is cut into a part for each thread, so that a thread meets the same data at each launch. The
; launching thread is the first. Each takes chunks from the front of its part, and then of the others:
; all blocks before a running one have therefore been taken, or are sure to be.
;
; Each worker has a mailbox, whose state is one of these:
;
;   0            it is spinning, and looking for an offer
;   2            it is asleep, on the mailbox's alarm
;   4            it has been dismissed
;   slots        it is offered the job whose scratch memory is at this address
;   slots + 1    it is working on that job
;
; A launcher withdraws the offers that were not taken up, so it never waits for a worker that is busy
; with another's job, is slow to wake, or does not exist. It tries a busy one again at each chunk.
;
; A host makes the threads, and each of them calls `serve`. The host's own IR is joined to this file:
; `python_host.ll`, or `aot/platforms/posix_host.ll`. It defines these four functions.
;
;   void @host.sleep(ptr %alarm)    wait until the alarm has been rung
;   void @host.wake(ptr %alarm)     ring the alarm
;   void @host.nap(ptr %watch)      pause a launcher for some 20 microseconds
;   ptr @host.stop.check()          return what kernels call to ask whether to stop, or null
;
; The watch is whatever the host passed to `run`. Python compiles this file without optimization, to
; start quickly, so it loads single fields and never whole structs.

%Mailbox = type { i64, ptr, [112 x i8] }
; 0: state  1: alarm  2: the host's own, which fills the cache line
%Job = type { ptr, i64, i64, i64, i64, i64, i64, ptr }
; 0: kernel  1 to 3: grid  4: parts  5: blocks in a chunk  6: bytes in a slot  7: mailboxes
%Share = type { i64, i64, i64, i64, i64, ptr, ptr, ptr, ptr, ptr, i64, i64, i64 }
; What a kernel reads is 0 to 2: grid  3: first block  4: last  5: `more`  6: the stop check.
; Then come 7: watch  8: job  9: first slot  10: this thread's part  11: parts that it has emptied
; 12: whether it is the launcher, and some worker has yet to be offered the job
%Slot = type { i64, i64, [112 x i8], %Share, [24 x i8], %Job, ptr, ptr }
; The start of a thread's scratch memory. 0: next block of its part  1: end of its part  3: share
; Only the first slot has 5: a copy of the job  6: arguments  7: watch
; The padding keeps apart what all threads write, what one writes, and what all only read.

; Offer the job to each of its workers that has nothing to do. Return 1 if any was missed, or 0.
define internal i64 @recruit(ptr %slots, ptr %job, i64 %parts) nounwind {
entry:
  %place.mailboxes = getelementptr %Job, ptr %job, i32 0, i32 7
  %mailboxes = load ptr, ptr %place.mailboxes
  %offer = ptrtoint ptr %slots to i64
  br label %look
look:
  %part = phi i64 [1, %entry], [%following, %next]
  %missed = phi i64 [0, %entry], [%now.missed, %next]
  %mailbox = getelementptr %Mailbox, ptr %mailboxes, i64 %part
  %swap = cmpxchg ptr %mailbox, i64 0, i64 %offer acq_rel monotonic
  %state = extractvalue {i64, i1} %swap, 0
  %was.spinning = extractvalue {i64, i1} %swap, 1
  %its.job = and i64 %state, -2
  %was.ours = icmp eq i64 %its.job, %offer
  %is.ours = or i1 %was.spinning, %was.ours
  %is.asleep = icmp eq i64 %state, 2
  br i1 %is.asleep, label %post, label %next
post:
  %second.swap = cmpxchg ptr %mailbox, i64 2, i64 %offer acq_rel monotonic
  %is.posted = extractvalue {i64, i1} %second.swap, 1
  br i1 %is.posted, label %wake, label %next
wake:
  %alarm = call ptr @alarm.of(ptr %mailbox)
  call void @host.wake(ptr %alarm)
  br label %next
next:
  %has.offer = phi i1 [%is.ours, %look], [false, %post], [true, %wake]
  %now.missed = select i1 %has.offer, i64 %missed, i64 1
  %following = add i64 %part, 1
  %goes.on = icmp ult i64 %following, %parts
  br i1 %goes.on, label %look, label %done
done:
  ret i64 %now.missed
}

define internal ptr @alarm.of(ptr %mailbox) nounwind {
  %place = getelementptr %Mailbox, ptr %mailbox, i32 0, i32 1
  %alarm = load ptr, ptr %place
  ret ptr %alarm
}

define internal ptr @slot(ptr %slots, ptr %job, i64 %part) nounwind {
  %place.bytes = getelementptr %Job, ptr %job, i32 0, i32 6
  %bytes = load i64, ptr %place.bytes
  %offset = mul i64 %bytes, %part
  %slot = getelementptr i8, ptr %slots, i64 %offset
  ret ptr %slot
}

; Give a share the next chunk of its own part or, once that is empty, of a later one.
define internal zeroext i1 @more(ptr %share) nounwind {
entry:
  %place.job = getelementptr %Share, ptr %share, i32 0, i32 8
  %job = load ptr, ptr %place.job
  %place.slots = getelementptr %Share, ptr %share, i32 0, i32 9
  %slots = load ptr, ptr %place.slots
  %place.own = getelementptr %Share, ptr %share, i32 0, i32 10
  %own = load i64, ptr %place.own
  %place.emptied = getelementptr %Share, ptr %share, i32 0, i32 11
  %emptied.before = load i64, ptr %place.emptied
  %place.parts = getelementptr %Job, ptr %job, i32 0, i32 4
  %parts = load i64, ptr %place.parts
  %place.chunk = getelementptr %Job, ptr %job, i32 0, i32 5
  %chunk = load i64, ptr %place.chunk
  br label %try
try:
  %emptied = phi i64 [%emptied.before, %entry], [%following, %empty]
  %sum = add i64 %own, %emptied
  %wrapped = sub i64 %sum, %parts
  %is.within = icmp ult i64 %sum, %parts
  %part = select i1 %is.within, i64 %sum, i64 %wrapped
  %slot = call ptr @slot(ptr %slots, ptr %job, i64 %part)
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
  %place.first = getelementptr %Share, ptr %share, i32 0, i32 3
  store i64 %first, ptr %place.first
  %place.last = getelementptr %Share, ptr %share, i32 0, i32 4
  store i64 %last, ptr %place.last
  store i64 %emptied, ptr %place.emptied
  %place.missed = getelementptr %Share, ptr %share, i32 0, i32 12
  %missed = load i64, ptr %place.missed
  %is.recruiting = icmp ne i64 %missed, 0
  br i1 %is.recruiting, label %offer, label %taken
offer:
  %still.missed = call i64 @recruit(ptr %slots, ptr %job, i64 %parts)
  store i64 %still.missed, ptr %place.missed
  br label %taken
taken:
  ret i1 true
}

; Fill in a thread's share, which starts at block 0 and has no last block yet.
define internal void @start.share(ptr %share, ptr %job, ptr %watch, ptr %more, i64 %part) nounwind {
  %place.grid = getelementptr %Job, ptr %job, i32 0, i32 1
  call void @llvm.memcpy.p0.p0.i64(ptr %share, ptr %place.grid, i64 24, i1 false)
  %place.first = getelementptr %Share, ptr %share, i32 0, i32 3
  store i64 0, ptr %place.first
  %place.more = getelementptr %Share, ptr %share, i32 0, i32 5
  store ptr %more, ptr %place.more
  %check = call ptr @host.stop.check()
  %place.check = getelementptr %Share, ptr %share, i32 0, i32 6
  store ptr %check, ptr %place.check
  %place.watch = getelementptr %Share, ptr %share, i32 0, i32 7
  store ptr %watch, ptr %place.watch
  %place.job = getelementptr %Share, ptr %share, i32 0, i32 8
  store ptr %job, ptr %place.job
  %place.part = getelementptr %Share, ptr %share, i32 0, i32 10
  store i64 %part, ptr %place.part
  %place.emptied = getelementptr %Share, ptr %share, i32 0, i32 11
  store i64 0, ptr %place.emptied
  ret void
}

; Run chunks until there are none. `missed` is 1 for the launcher, which recruits once it has a chunk.
define internal void @take.part(ptr %slots, i64 %part, i64 %missed) nounwind {
entry:
  %job = getelementptr %Slot, ptr %slots, i32 0, i32 5
  %place.watch = getelementptr %Slot, ptr %slots, i32 0, i32 7
  %watch = load ptr, ptr %place.watch
  %slot = call ptr @slot(ptr %slots, ptr %job, i64 %part)
  %share = getelementptr %Slot, ptr %slot, i32 0, i32 3
  call void @start.share(ptr %share, ptr %job, ptr %watch, ptr @more, i64 %part)
  %place.slots = getelementptr %Share, ptr %share, i32 0, i32 9
  store ptr %slots, ptr %place.slots
  %place.missed = getelementptr %Share, ptr %share, i32 0, i32 12
  store i64 %missed, ptr %place.missed
  %has.blocks = call zeroext i1 @more(ptr %share)
  br i1 %has.blocks, label %run, label %done
run:
  %kernel = load ptr, ptr %job
  %place.arguments = getelementptr %Slot, ptr %slots, i32 0, i32 6
  %arguments = load ptr, ptr %place.arguments
  %pool = getelementptr i8, ptr %slot, i64 $HEADER_BYTES
  call void %kernel(ptr %arguments, ptr %pool, ptr %share)
  br label %done
done:
  ret void
}

; Cut the grid into parts, take the first, and return when all are done.
define internal void @share.out(ptr %slots, ptr %job, i64 %blocks, i64 %parts, ptr %watch) nounwind {
entry:
  %place.mailboxes = getelementptr %Job, ptr %job, i32 0, i32 7
  %mailboxes = load ptr, ptr %place.mailboxes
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
  %slot = call ptr @slot(ptr %slots, ptr %job, i64 %part)
  store i64 %start, ptr %slot
  %place.end = getelementptr %Slot, ptr %slot, i32 0, i32 1
  store i64 %end, ptr %place.end
  %following = add i64 %part, 1
  %cuts.on = icmp ult i64 %following, %parts
  br i1 %cuts.on, label %cut, label %run
run:
  call void @take.part(ptr %slots, i64 0, i64 1)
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
  call void @host.nap(ptr %watch)
  br label %look
next:
  %next.worker = add i64 %worker, 1
  %waits.on = icmp ult i64 %next.worker, %parts
  br i1 %waits.on, label %withdraw, label %done
done:
  ret void
}

define internal i64 @blocks.of(ptr %job) nounwind {
  %place.x = getelementptr %Job, ptr %job, i32 0, i32 1
  %x = load i64, ptr %place.x
  %place.y = getelementptr %Job, ptr %job, i32 0, i32 2
  %y = load i64, ptr %place.y
  %place.z = getelementptr %Job, ptr %job, i32 0, i32 3
  %z = load i64, ptr %place.z
  %plane = mul i64 %x, %y
  %blocks = mul i64 %plane, %z
  ret i64 %blocks
}

; Run a job of at least one block. `scratch` has a slot for each part, or with one part just a pool.
define void @${PREFIX}run(ptr %arguments, ptr %scratch, ptr %job, ptr %watch) nounwind {
entry:
  %share = alloca %Share
  %blocks = call i64 @blocks.of(ptr %job)
  %place.parts = getelementptr %Job, ptr %job, i32 0, i32 4
  %parts = load i64, ptr %place.parts
  %is.alone = icmp eq i64 %parts, 1
  br i1 %is.alone, label %alone, label %together
alone:
  call void @start.share(ptr %share, ptr %job, ptr %watch, ptr null, i64 0)
  %place.last = getelementptr %Share, ptr %share, i32 0, i32 4
  store i64 %blocks, ptr %place.last
  %kernel = load ptr, ptr %job
  call void %kernel(ptr %arguments, ptr %scratch, ptr %share)
  ret void
together:
  %place.job = getelementptr %Slot, ptr %scratch, i32 0, i32 5
  call void @llvm.memcpy.p0.p0.i64(ptr %place.job, ptr %job, i64 64, i1 false)
  %place.arguments = getelementptr %Slot, ptr %scratch, i32 0, i32 6
  store ptr %arguments, ptr %place.arguments
  %place.watch = getelementptr %Slot, ptr %scratch, i32 0, i32 7
  store ptr %watch, ptr %place.watch
  call void @share.out(ptr %scratch, ptr %job, i64 %blocks, i64 %parts, ptr %watch)
  ret void
}

; A worker's whole life. It returns once the worker has been dismissed.
define void @${PREFIX}serve(ptr %mailbox, i64 %part) nounwind {
entry:
  br label %look
look:
  %spins = phi i64 [0, %entry], [0, %work], [0, %sleep], [%more.spins, %spin], [0, %doze], [0, %accept]
  %state = load atomic i64, ptr %mailbox monotonic, align 8
  switch i64 %state, label %accept [i64 0, label %spin  i64 4, label %dismissed]
accept:
  %busy = or i64 %state, 1
  %swap = cmpxchg ptr %mailbox, i64 %state, i64 %busy acquire monotonic
  %is.accepted = extractvalue {i64, i1} %swap, 1
  br i1 %is.accepted, label %work, label %look
work:
  %slots = inttoptr i64 %state to ptr
  call void @take.part(ptr %slots, i64 %part, i64 0)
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
  %alarm = call ptr @alarm.of(ptr %mailbox)
  call void @host.sleep(ptr %alarm)
  br label %look
dismissed:
  ret void
}

; Make a worker return from `serve`. No job may be running, and none may start later.
define void @${PREFIX}dismiss(ptr %mailbox) nounwind {
entry:
  %state = atomicrmw xchg ptr %mailbox, i64 4 monotonic
  %was.asleep = icmp eq i64 %state, 2
  br i1 %was.asleep, label %wake, label %done
wake:
  %alarm = call ptr @alarm.of(ptr %mailbox)
  call void @host.wake(ptr %alarm)
  br label %done
done:
  ret void
}

; Runs a kernel that has a barrier of the grid. This file is joined to `workers.ll`.
;
; Such a kernel returns at each barrier, and resumes when it is called again: see the pass
; `pause-blocks`. A round is one ordinary job, which gives each unfinished block a turn. Any thread
; may take a block's next turn, so each block has a frame of its own: its state, and then its pool.

%Rounds = type { ptr, ptr, ptr, i64, i32, [92 x i8], i64, i64 }
; 0: kernel  1: its arguments  2: first frame  3: bytes in a frame  4: whether a block finished in an
; earlier round  6: blocks that have finished  7: whether the launch must stop

define internal ptr @frame(ptr %rounds, i64 %block) nounwind {
  %place.frames = getelementptr %Rounds, ptr %rounds, i32 0, i32 2
  %frames = load ptr, ptr %place.frames
  %place.bytes = getelementptr %Rounds, ptr %rounds, i32 0, i32 3
  %bytes = load i64, ptr %place.bytes
  %offset = mul i64 %bytes, %block
  %frame = getelementptr i8, ptr %frames, i64 %offset
  ret ptr %frame
}

; The kernel of a round. It calls the real one for one block at a time, with a share of just that.
define internal void @take.turns(ptr %rounds, ptr %unused, ptr %share) nounwind {
entry:
  %own = alloca %Share
  call void @llvm.memcpy.p0.p0.i64(ptr %own, ptr %share, i64 104, i1 false)
  %own.first = getelementptr %Share, ptr %own, i32 0, i32 3
  %own.last = getelementptr %Share, ptr %own, i32 0, i32 4
  %own.more = getelementptr %Share, ptr %own, i32 0, i32 5
  %more = load ptr, ptr %own.more
  store ptr null, ptr %own.more
  %place.check = getelementptr %Share, ptr %own, i32 0, i32 6
  %check = load ptr, ptr %place.check
  %is.watched = icmp ne ptr %check, null
  %kernel = load ptr, ptr %rounds
  %place.arguments = getelementptr %Rounds, ptr %rounds, i32 0, i32 1
  %arguments = load ptr, ptr %place.arguments
  %place.broken = getelementptr %Rounds, ptr %rounds, i32 0, i32 4
  %is.broken = load i32, ptr %place.broken
  br label %range
range:
  %place.first = getelementptr %Share, ptr %share, i32 0, i32 3
  %first = load i64, ptr %place.first
  %place.last = getelementptr %Share, ptr %share, i32 0, i32 4
  %last = load i64, ptr %place.last
  br label %look
look:
  %block = phi i64 [%first, %range], [%following, %next]
  %following = add i64 %block, 1
  %frame = call ptr @frame(ptr %rounds, i64 %block)
  %before = load i32, ptr %frame
  %had.finished = icmp eq i32 %before, $FINISHED
  br i1 %had.finished, label %next, label %turn
turn:
  store i64 %block, ptr %own.first
  store i64 %following, ptr %own.last
  %frame.broken = getelementptr i32, ptr %frame, i64 1
  store i32 %is.broken, ptr %frame.broken
  %pool = getelementptr i8, ptr %frame, i64 $STATE_BYTES
  call void %kernel(ptr %arguments, ptr %pool, ptr %own)
  %after = load i32, ptr %frame
  %has.finished = icmp eq i32 %after, $FINISHED
  br i1 %has.finished, label %count, label %paused
count:
  %place.finished = getelementptr %Rounds, ptr %rounds, i32 0, i32 6
  atomicrmw add ptr %place.finished, i64 1 monotonic
  br label %next
paused:
  br i1 %is.watched, label %watch, label %next
watch:
  %must.stop = call zeroext i1 %check(ptr %own)
  br i1 %must.stop, label %stop, label %next
stop:
  %place.stops = getelementptr %Rounds, ptr %rounds, i32 0, i32 7
  store atomic i64 1, ptr %place.stops monotonic, align 8
  br label %done
next:
  %goes.on = icmp ult i64 %following, %last
  br i1 %goes.on, label %look, label %range.done
range.done:
  %is.alone = icmp eq ptr %more, null
  br i1 %is.alone, label %done, label %ask
ask:
  %has.more = call zeroext i1 %more(ptr %share)
  br i1 %has.more, label %range, label %done
done:
  ret void
}

; As `run`. The job's slots need no pools, and in `scratch` a frame for each block follows them.
define void @${PREFIX}run_rounds(ptr %arguments, ptr %scratch, ptr %job, ptr %watch, i64 %bytes) nounwind {
entry:
  %rounds = alloca %Rounds
  %round = alloca %Job
  call void @llvm.memcpy.p0.p0.i64(ptr %round, ptr %job, i64 64, i1 false)
  store ptr @take.turns, ptr %round
  %blocks = call i64 @blocks.of(ptr %job)
  %kernel = load ptr, ptr %job
  store ptr %kernel, ptr %rounds
  %place.arguments = getelementptr %Rounds, ptr %rounds, i32 0, i32 1
  store ptr %arguments, ptr %place.arguments
  %place.parts = getelementptr %Job, ptr %job, i32 0, i32 4
  %parts = load i64, ptr %place.parts
  %frames = call ptr @slot(ptr %scratch, ptr %job, i64 %parts)
  %place.frames = getelementptr %Rounds, ptr %rounds, i32 0, i32 2
  store ptr %frames, ptr %place.frames
  %place.bytes = getelementptr %Rounds, ptr %rounds, i32 0, i32 3
  store i64 %bytes, ptr %place.bytes
  %place.broken = getelementptr %Rounds, ptr %rounds, i32 0, i32 4
  %place.finished = getelementptr %Rounds, ptr %rounds, i32 0, i32 6
  store i64 0, ptr %place.finished
  %place.stops = getelementptr %Rounds, ptr %rounds, i32 0, i32 7
  store i64 0, ptr %place.stops
  br label %start
start:
  %block = phi i64 [0, %entry], [%following, %start]
  %frame = call ptr @frame(ptr %rounds, i64 %block)
  store i32 0, ptr %frame
  %following = add i64 %block, 1
  %goes.on = icmp ult i64 %following, %blocks
  br i1 %goes.on, label %start, label %again
again:
  %earlier = phi i64 [0, %start], [%finished, %again]
  %is.broken = icmp ne i64 %earlier, 0
  %broken = zext i1 %is.broken to i32
  store i32 %broken, ptr %place.broken
  call void @${PREFIX}run(ptr %rounds, ptr %scratch, ptr %round, ptr %watch)
  %finished = load i64, ptr %place.finished
  %stops = load i64, ptr %place.stops
  %has.blocks = icmp ult i64 %finished, %blocks
  %may.go.on = icmp eq i64 %stops, 0
  %repeats = and i1 %has.blocks, %may.go.on
  br i1 %repeats, label %again, label %done
done:
  ret void
}

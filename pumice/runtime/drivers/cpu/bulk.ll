; A kernel for the pool in `workers.ll` that copies or clears memory with the C library.

%Bytes = type { ptr, ptr, i64, i64 }
; Its arguments. 0: destination  1: source, or null to clear  2: bytes in all  3: bytes in a block

declare ptr @memcpy(ptr, ptr, i64)
declare ptr @memset(ptr, i32, i64)

define void @move(ptr %arguments, ptr %pool, ptr %share) nounwind {
entry:
  %destination = load ptr, ptr %arguments
  %place.source = getelementptr %Bytes, ptr %arguments, i32 0, i32 1
  %source = load ptr, ptr %place.source
  %place.total = getelementptr %Bytes, ptr %arguments, i32 0, i32 2
  %total = load i64, ptr %place.total
  %place.block = getelementptr %Bytes, ptr %arguments, i32 0, i32 3
  %block = load i64, ptr %place.block
  %place.first = getelementptr %Share, ptr %share, i32 0, i32 3
  %place.last = getelementptr %Share, ptr %share, i32 0, i32 4
  %place.more = getelementptr %Share, ptr %share, i32 0, i32 5
  %more = load ptr, ptr %place.more
  br label %chunk
chunk:
  %first = load i64, ptr %place.first
  %last = load i64, ptr %place.last
  %start = mul i64 %first, %block
  %beyond = mul i64 %last, %block
  %is.whole = icmp ult i64 %beyond, %total
  %end = select i1 %is.whole, i64 %beyond, i64 %total
  %count = sub i64 %end, %start
  %to = getelementptr i8, ptr %destination, i64 %start
  %clears = icmp eq ptr %source, null
  br i1 %clears, label %clear, label %copy
clear:
  call ptr @memset(ptr %to, i32 0, i64 %count)
  br label %next
copy:
  %from = getelementptr i8, ptr %source, i64 %start
  call ptr @memcpy(ptr %to, ptr %from, i64 %count)
  br label %next
next:
  %is.alone = icmp eq ptr %more, null
  br i1 %is.alone, label %done, label %ask
ask:
  %has.blocks = call zeroext i1 %more(ptr %share)
  br i1 %has.blocks, label %chunk, label %done
done:
  ret void
}

"""The LLVM functions through which a kernel records a fault, or prints.

Both take the device's five words, then the site's number and values, and how many those are.
"""

from pumice.plan.artifact import LOG_LENGTH

_PARAMETERS = "ptr %record, ptr %claim, ptr %flag, ptr %log, i64 %token, ptr %words, i64 %count"

FUNCTIONS = f"""
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define internal void @.fault({_PARAMETERS}) cold noinline {{
  store atomic i32 1, ptr %flag monotonic, align 4
  %taken = atomicrmw xchg ptr %claim, i32 1 monotonic
  %first = icmp eq i32 %taken, 0
  br i1 %first, label %write, label %done
write:
  %rest = getelementptr i64, ptr %record, i64 1
  %bytes = mul i64 %count, 8
  call void @llvm.memcpy.p0.p0.i64(ptr %rest, ptr %words, i64 %bytes, i1 false)
  store atomic i64 %token, ptr %record release, align 8
  br label %done
done:
  ret void
}}

define internal void @.print({_PARAMETERS}) noinline {{
  %used = atomicrmw add ptr %log, i64 %count monotonic
  %end = add i64 %used, %count
  %fits = icmp ult i64 %end, {LOG_LENGTH}
  br i1 %fits, label %write, label %done
write:
  %entries = getelementptr i64, ptr %log, i64 1
  %entry = getelementptr i64, ptr %entries, i64 %used
  %bytes = mul i64 %count, 8
  call void @llvm.memcpy.p0.p0.i64(ptr %entry, ptr %words, i64 %bytes, i1 false)
  %site = load i64, ptr %words
  %kernel = shl i64 %token, 32
  %header = or i64 %kernel, %site
  store i64 %header, ptr %entry
  br label %done
done:
  ret void
}}
"""

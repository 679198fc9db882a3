"""The numbers that the SPIR-V and GLSL.std.450 specifications give to the names that we use."""


def _numbered(text: str) -> dict[str, int]:
    return {name: int(number) for name, number in (pair.split("=") for pair in text.split())}


OPCODES = _numbered("""
    Extension=10 ExtInstImport=11 ExtInst=12 MemoryModel=14 EntryPoint=15 ExecutionMode=16
    Capability=17 TypeVoid=19 TypeBool=20 TypeInt=21 TypeFloat=22 TypeVector=23 TypeArray=28
    TypeStruct=30 TypePointer=32 TypeFunction=33 ConstantTrue=41 ConstantFalse=42 Constant=43
    ConstantComposite=44 SpecConstant=50 SpecConstantOp=52 Function=54 FunctionEnd=56
    FunctionParameter=55 FunctionCall=57 ReturnValue=254
    Variable=59 Load=61 Store=62 AccessChain=65 Decorate=71 MemberDecorate=72
    CompositeConstruct=80 CompositeExtract=81 CopyObject=83 ConvertFToU=109 ConvertFToS=110
    ConvertSToF=111 ConvertUToF=112 UConvert=113 SConvert=114 FConvert=115 ConvertUToPtr=120
    Bitcast=124 FNegate=127 IAdd=128 FAdd=129 ISub=130 FSub=131 IMul=132 FMul=133 UDiv=134
    FDiv=136 UMod=137 IsNan=156 LogicalNotEqual=165 LogicalOr=166 LogicalAnd=167
    LogicalNot=168 Select=169 IEqual=170 INotEqual=171 UGreaterThan=172 SGreaterThan=173
    UGreaterThanEqual=174 SGreaterThanEqual=175 ULessThan=176 SLessThan=177 ULessThanEqual=178
    SLessThanEqual=179 FOrdEqual=180 FUnordEqual=181 FOrdNotEqual=182 FUnordNotEqual=183
    FOrdLessThan=184 FUnordLessThan=185 FOrdGreaterThan=186 FUnordGreaterThan=187
    FOrdLessThanEqual=188 FUnordLessThanEqual=189 FOrdGreaterThanEqual=190
    FUnordGreaterThanEqual=191 ShiftRightLogical=194 ShiftRightArithmetic=195
    ShiftLeftLogical=196 BitwiseOr=197 BitwiseXor=198 BitwiseAnd=199 BitCount=205
    ControlBarrier=224 MemoryBarrier=225 AtomicLoad=227 AtomicStore=228 AtomicExchange=229
    AtomicCompareExchange=230 AtomicIAdd=234 AtomicSMin=236 AtomicUMin=237 AtomicSMax=238
    AtomicUMax=239 AtomicAnd=240 AtomicOr=241 AtomicXor=242 Phi=245 LoopMerge=246
    SelectionMerge=247 Label=248 Branch=249 BranchConditional=250 Return=253
    GroupNonUniformBallot=339 GroupNonUniformShuffle=345 FmaKHR=4427 AtomicFAddEXT=6035
    TypeMatrix=24 TypeImage=25 TypeSampledImage=27 TypeAccelerationStructureKHR=5341
    ImageSampleImplicitLod=87 ImageSampleExplicitLod=88 Image=100 ImageQuerySizeLod=103
    DPdxFine=210 DPdyFine=211 EmitVertex=218 EndPrimitive=219 Kill=252
    DemoteToHelperInvocation=5380 IsHelperInvocationEXT=5381 TraceRayKHR=4445
    IgnoreIntersectionKHR=4448 ReportIntersectionKHR=5334
""")

EXTENDED = _numbered("""
    RoundEven=2 Trunc=3 FAbs=4 Floor=8 Ceil=9 Sin=13 Cos=14 Pow=26 Exp=27 Log=28 Exp2=29 Log2=30
    Sqrt=31 InverseSqrt=32 UMin=38 SMin=39 UMax=41 SMax=42 Fma=50 NMin=79 NMax=80
""")
"""The instructions of GLSL.std.450."""

CAPABILITIES = _numbered("""
    Shader=1 Float64=10 Int64=11 Int64Atomics=12 Int16=22 Int8=39 GroupNonUniform=61
    GroupNonUniformBallot=64 GroupNonUniformShuffle=65 StorageBuffer16BitAccess=4433
    StorageBuffer8BitAccess=4448 DenormPreserve=4464 SignedZeroInfNanPreserve=4466
    RoundingModeRTE=4467 VulkanMemoryModel=5345 PhysicalStorageBufferAddresses=5347 FMAKHR=6030
    AtomicFloat32AddEXT=6033 AtomicFloat64AddEXT=6034 Geometry=2 Tessellation=3
    GeometryPointSize=24 ImageQuery=50 DerivativeControl=51 RayTracingKHR=4479
    DemoteToHelperInvocation=5379
""")

WORDS = _numbered("""
    PhysicalStorageBuffer64=5348 Vulkan=3 GLCompute=5 LocalSize=17 DenormPreserve=4459
    SignedZeroInfNanPreserve=4461 RoundingModeRTE=4462 MaximallyReconvergesKHR=6023 Input=1
    Workgroup=4 Private=6 Function=7 PushConstant=9 PhysicalStorageBuffer=5349 SpecId=1 Block=2
    BuiltIn=11 Offset=35 NoContraction=42 WorkgroupId=26 LocalInvocationIndex=29 SubgroupId=40
    SubgroupLocalInvocationId=41 None=0 Aligned=2 NonPrivatePointer=32 Unroll=1 DontUnroll=2
    Vertex=0 TessellationControl=1 TessellationEvaluation=2 Geometry=3 Fragment=4
    RayGenerationKHR=5313 IntersectionKHR=5314 AnyHitKHR=5315 ClosestHitKHR=5316 MissKHR=5317
    Invocations=0 SpacingEqual=1 SpacingFractionalEven=2 SpacingFractionalOdd=3 VertexOrderCw=4
    OriginUpperLeft=7 EarlyFragmentTests=9 DepthReplacing=12 InputPoints=19 InputLines=20
    Triangles=22 Quads=24 Isolines=25 OutputVertices=26 OutputPoints=27 OutputLineStrip=28
    OutputTriangleStrip=29 UniformConstant=0 Output=3 RayPayloadKHR=5338 HitAttributeKHR=5339
    IncomingRayPayloadKHR=5342 Flat=14 Patch=15 Invariant=18 Location=30 Binding=33
    DescriptorSet=34 Position=0 PointSize=1 InstanceId=6 PrimitiveId=7 TessLevelOuter=11
    TessLevelInner=12 TessCoord=13 FragCoord=15 PointCoord=16 FrontFacing=17 FragDepth=22
    VertexIndex=42 InstanceIndex=43 LaunchIdKHR=5319 WorldRayOriginKHR=5321
    WorldRayDirectionKHR=5322 ObjectRayOriginKHR=5323 ObjectRayDirectionKHR=5324 RayTmaxKHR=5326
    InstanceCustomIndexKHR=5327 ObjectToWorldKHR=5330 WorldToObjectKHR=5331 HitKindKHR=5333
    2D=1 Unknown=0 Lod=2
""")
"""The enumerants of all other kinds."""

SCOPES = _numbered("""
    Workgroup=2 Subgroup=3 QueueFamily=5
""")

SEMANTICS = _numbered("""
    AcquireRelease=8 UniformMemory=64 WorkgroupMemory=256 MakeAvailable=8192 MakeVisible=16384
    Volatile=32768
""")

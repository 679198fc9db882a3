"""The compiler's public side: the builder, IR text, pipelines, and the kit for writing passes."""

from pumice.dialects.extension import Extension
from pumice.dialects.schedule import Schedule, Split
from pumice.dialects.writer import Writer, constant_of
from pumice.ir import kernel, tile
from pumice.ir.kernels import KernelBuilder, load, pipeline
from pumice.ir.kit import Effects, rewrite, stands_for
from pumice.ir.testing import filecheck
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.analyses.uniformity import Uniformity
from pumice.passes.base import KernelPass
from pumice.passes.pipeline import Pipeline
from pumice.passes.remarks import error, remark, warn
from pumice.passes.rewriting import find

__all__ = [
    "Effects",
    "Extension",
    "KernelBuilder",
    "KernelPass",
    "Pipeline",
    "Ranges",
    "Schedule",
    "Split",
    "Uniformity",
    "Writer",
    "constant_of",
    "error",
    "filecheck",
    "find",
    "kernel",
    "load",
    "pipeline",
    "remark",
    "rewrite",
    "stands_for",
    "tile",
    "warn",
]

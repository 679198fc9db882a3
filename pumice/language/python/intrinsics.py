"""Has moved to `pumice.language.rewriting`."""

from pumice.language.rewriting.intrinsics import *  # noqa: F403

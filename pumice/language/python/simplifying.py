"""Has moved to `pumice.language.rewriting`."""

from pumice.language.rewriting.simplifying import *  # noqa: F403

"""Has moved to `pumice.language.rewriting`."""

from pumice.language.python.iteration import *  # noqa: F403
from pumice.language.rewriting.yields import *  # noqa: F403

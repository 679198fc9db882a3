"""One file for each built-in backend. `pumice.plan.backends` says what a backend is."""

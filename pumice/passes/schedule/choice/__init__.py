"""The cost model, which proposes schedules."""

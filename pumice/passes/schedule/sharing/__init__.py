"""Has several threads share one work item's loops."""

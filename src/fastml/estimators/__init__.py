"""The public estimators: each checks its options, makes a plan and runs it."""

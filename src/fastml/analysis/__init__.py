"""Predictions, marginal effects and tests: functions of a fit's record and of rows."""

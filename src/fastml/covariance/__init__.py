"""One object per covariance, each with its summary and its small-sample factor."""

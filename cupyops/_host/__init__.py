"""The same contract over NumPy, for arrays that live on the host."""

"""Apply the remedies that findings offer, prove the result, and write it."""

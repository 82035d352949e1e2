"""The code that a proof rests on. It only evaluates the points that it is given."""

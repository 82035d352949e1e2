"""Why an answer fails: hypotheses about the mistake, and the inquiry that certifies them."""

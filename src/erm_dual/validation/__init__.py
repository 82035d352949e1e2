"""Checks of solvers: ours against each other, and someone else's against a proved optimum.

`certify` takes these steps, a module each:

    answer      check the numbers that were given
    bracket     bound P* from both sides, by a solve that gets a `head_start` from the answer
    objectives  bound the answer's own P and D
    verdict     compare the two
    report      add all that explains the verdict, among it the `diagnosis`
"""

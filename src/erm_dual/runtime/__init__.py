"""What a running process needs besides numerics: threads, forks, signals, and the JIT switch."""

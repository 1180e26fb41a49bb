"""What the rest needs from the operating system: cores, memory, threads, forks and the cache folder."""

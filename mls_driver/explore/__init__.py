"""Generated scripts: the systematic tour, the fuzzer and the shrinker."""

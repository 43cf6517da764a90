#!/bin/sh
# Stands in for a parallel build: six workers at once, each of which holds 60 MiB for a second.
# tail keeps a whole line in memory, and this line has no end.
seq 6 | xargs -P 6 -n 1 sh -c '{ head -c 60M /dev/zero; sleep 1; } | tail >/dev/null'

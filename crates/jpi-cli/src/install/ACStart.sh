#!/bin/sh
# Starts the Agent Controller, and returns once it listens.
exec "$(dirname "$(readlink -f "$0")")/ACServer" --background "$@"

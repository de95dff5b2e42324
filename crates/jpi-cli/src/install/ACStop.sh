#!/bin/sh
# Stops the Agent Controller. Programs that it launched run on.
exec "$(dirname "$(readlink -f "$0")")/ACServer" stop

#!/bin/sh
# Gives a running Garage its one-node layout, and the key that Strongroom uses. Safe to run again.
set -eu

garage status >/dev/null
if garage layout show | grep -q 'layout version: 0'; then
  garage layout assign --zone local --capacity 1T "$(garage node id --quiet | cut -d @ -f 1)"
  garage layout apply --version 1
fi
if ! garage key info "$S3_ACCESS_KEY" >/dev/null 2>&1; then
  garage key import --yes -n strongroom "$S3_ACCESS_KEY" "$S3_SECRET_KEY" >/dev/null
fi
garage key allow --create-bucket "$S3_ACCESS_KEY" >/dev/null

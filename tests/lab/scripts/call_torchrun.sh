#!/bin/sh
echo "starting torchrun"
torchrun count_ranks.py

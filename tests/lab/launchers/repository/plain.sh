#!/bin/sh
echo "once in this pod"
python with_ddp.py

#!/bin/bash
# As such scripts come: with a PYTHONPATH of its own, and the flags of one machine.
export PYTHONPATH=.
torchrun --standalone --nnodes=1 --nproc_per_node="${GPUS:-1}" --master_port=29500 with_ddp.py 2>&1 | tee -a train.log
echo finished

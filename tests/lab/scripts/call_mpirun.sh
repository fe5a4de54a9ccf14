#!/bin/sh
echo "starting mpirun"
mpirun python least_squares.py

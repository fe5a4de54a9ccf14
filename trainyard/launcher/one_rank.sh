# one_rank COMMAND...: the operator counts a rank for each GPU, and a lone process would wait for those for ever.
# A torchrun in the command sets these anew.
export WORLD_SIZE="$PET_NNODES"
exec "$@"

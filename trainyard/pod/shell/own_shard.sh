# own_shard COMMAND...: points one of a pod's several ranks to its part.
part=/trainyard/shard/${PADDLE_LOCAL_RANK:-${LOCAL_RANK:?}}
export TRAINYARD_SHARD="$part" TRAINYARD_SHARD_LIST="$part.txt"
exec "$@"

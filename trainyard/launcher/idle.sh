# In a worker's pod under `launch: once`. What the launcher starts here gets the variables that `setup` left.
ranks() {
    grep -lsE 'OMPI_COMM_WORLD_RANK=|PMI_RANK=|LOCAL_RANK=' /proc/[0-9]*/environ | cut -d/ -f3
}

stop() {
    kill -TERM $(ranks) 2> /dev/null
    while [ -n "$(ranks)" ]; do sleep 0.2; done
    exit 143
}

trap stop TERM
# Open MPI's daemon dies unless it finds the launcher's `ssh` here too, though it never calls it.
ln -sf /bin/false /trainyard/tools/ssh
# In one step, since the launcher takes the file for a sign that this pod is ready.
export -p > /trainyard/tools/unfinished
mv /trainyard/tools/unfinished /trainyard/tools/environment
while :; do
    sleep 3600 &
    wait $!
done

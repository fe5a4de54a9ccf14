# In a worker's pod under `launch: once`. What the launcher starts here gets the variables that `setup` left.
# ranks -l lists those that are shells, and ranks -L the others.
ranks() {
    names=$(grep -lsE 'OMPI_COMM_WORLD_RANK=|PMI_RANK=|LOCAL_RANK=' /proc/[0-9]*/environ | sed s/environ/comm/)
    [ -z "$names" ] || grep -sxE "$1" '(ba|da|z)?sh' $names | cut -d/ -f3
}

stop() {
    # Were a rank's shell to end, mpirun would give all the others one second.
    kill -STOP $(ranks -l) 2> /dev/null
    kill -TERM $(ranks -L) 2> /dev/null
    while [ -n "$(ranks -L)" ]; do sleep 0.2; done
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

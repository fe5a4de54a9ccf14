# supervise HOLD_SECONDS COMMAND...
# Kubernetes signals only a container's first process. A shell would die of that at once, and take
# the training down with it. So all that the command started gets SIGTERM, and is waited for.
hold=$1
shift

others_run() {
    # By their environment too, since torchrun gives each rank a process group of its own.
    grep -qsF "TRAINYARD_SUPERVISOR=<$$>" /proc/[0-9]*/environ && return 0
    for file in /proc/[0-9]*/stat; do
        read -r line < "$file" || continue
        # After the name come the state, the parent and the process group.
        set -- ${line##*) }
        [ "$3" = $$ ] && [ "$1" != Z ] && [ "${line%% *}" != $$ ] && return 0
    done 2> /dev/null
    return 1
}

stop() {
    trap '' TERM
    # A launcher's ranks are told in their own pods. mpirun would give them one second.
    while [ -e /etc/mpi/hostfile ] && grep -qsxE 'kubectl|mpirun|mpiexec|orterun|prterun' /proc/[0-9]*/comm; do sleep 0.2; done
    kill -TERM 0
    while others_run; do sleep 0.2; done
    exit 143
}

trap stop TERM
TRAINYARD_SUPERVISOR="<$$>" "$@" &
wait $!
status=$?
if [ $status != 0 ] && [ "$hold" != 0 ]; then
    # The controller reads this line in place of the container's end.
    echo "trainyard-held $status"
    sleep "$hold" &
    wait $!
fi
exit $status

# once COMMAND...: in the launcher's pod. Runs the command when every worker can be reached.
tools=/trainyard/tools
# mpirun, DeepSpeed and Horovod all call `ssh`. Its options mean nothing here.
cat > $tools/ssh << 'END'
#!/bin/sh
host=
while [ $# -gt 0 ]; do
    case $1 in
        -[bcDEeFIiJLlmOoPpQRSWw]) shift ;;
        -*) ;;
        *) [ -z "$host" ] || break; host=${1#*@} ;;
    esac
    shift
done
exec /opt/kube/kubectl exec --quiet -i "$host" -- sh -c ". /trainyard/tools/environment; export MASTER_ADDR=$MASTER_ADDR; $*"
END
chmod +x $tools/ssh
export PATH="$tools:$PATH" OMPI_MCA_plm_rsh_agent=$tools/ssh PRTE_MCA_plm_ssh_agent=$tools/ssh
export I_MPI_HYDRA_BOOTSTRAP_EXEC=$tools/ssh

first=
while read -r host _; do
    until address=$(ssh "$host" 'echo "$TRAINYARD_ADDRESS"' 2> /dev/null < /dev/null); do sleep 0.5; done
    first=${first:-$address}
done < /etc/mpi/hostfile
export MASTER_ADDR="$first"
# The workers are ended once this pod has, too late to say that their files could not be kept.
[ ! . -ef /trainyard/kept/shared ] || exec "$@"
"$@" || exit
while read -r host _; do
    ssh "$host" /trainyard/supervisor/trainyard keep >> /trainyard/supervisor/not-kept < /dev/null || exit
done < /etc/mpi/hostfile

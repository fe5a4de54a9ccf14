# Beside the run's container, for as long as that lives: no other pod removes the copies that its lease names.
mkdir -p /trainyard/copies/leases
exec 9>> "/trainyard/copies/leases/$TRAINYARD_LEASE"
flock 9
trap 'exit 0' TERM
sleep infinity &
wait

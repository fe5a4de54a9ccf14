# folder VOLUME TOP FOLDER need|make, in the init container. The kubelet would make a mistyped one, empty and for root.
[ ! -d "$2/$3" ] || exit 0
if [ "$4" = need ]; then
    echo "the volume $1 has no folder $3." >&2
    exit 66
fi
mkdir -p "$2/$3" || exit 66
chown --reference="$2/" "$2/$3" 2> /dev/null || true

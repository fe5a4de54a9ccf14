# In the init container: makes the output a copy of TRAINYARD_RESUME_FROM, unless another pod or try has.
# That is a folder, or ends in /* for the latest attempt of a run that wrote anything.
parent=${TRAINYARD_OUTPUT%/*}
mkdir -p "$parent"
exec 9>> "$parent/.lock"
flock 9
if [ ! -d "$TRAINYARD_OUTPUT" ]; then
    source=$TRAINYARD_RESUME_FROM
    if [ "${source##*/}" = '*' ]; then
        attempts=${source%/*}
        latest=$(find "$attempts" -mindepth 1 -maxdepth 1 -name '[0-9]*-*' ! -empty -printf '%f\n' | sort -t- -k2 | tail -1)
        source=${latest:+$attempts/$latest}
    fi
    if [ -d "$source" ]; then
        echo "going on from $source"
        # On some volumes the lock holds only among the pods of one host.
        copy=$parent/.copy-$TRAINYARD_HOST
        rm -rf "$copy"
        cp -R --reflink=auto --preserve=timestamps,links "$source/." "$copy"
        chmod -R a+rwX "$copy"
        mv --no-target-directory "$copy" "$TRAINYARD_OUTPUT" || { [ -d "$TRAINYARD_OUTPUT" ] && rm -rf "$copy"; } || exit
    elif [ "$TRAINYARD_RESUME_FROM" != "$parent/*" ]; then
        echo "resume_from: there is no output at $TRAINYARD_RESUME_FROM" >&2
        exit 1
    fi
fi

# In the init container. Small code is in the ConfigMap; of large code, that holds the address and the hash.
archive=/trainyard/packed/code.tar.gz
if [ ! -e $archive ]; then
    archive=/tmp/code.tar.gz
    read -r url hash < /trainyard/packed/address
    # It is the one HTTP client in the image, and checks the hash too.
    /usr/lib/apt/apt-helper -qq -o Acquire::Retries=9 download-file "$url" $archive "SHA256:$hash"
fi
tar --extract --gzip --touch --no-same-owner --file=$archive --directory=/trainyard/code

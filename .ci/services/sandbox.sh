# bubblewrap confines tools. The other two let the tests run @anthropic-ai/sandbox-runtime, the sandbox of macOS, here.
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq bubblewrap socat ripgrep fonts-dejavu-core

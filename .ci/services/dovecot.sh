# The tests start their own IMAP server from $DOVECOT, with a config for Dovecot 2.3.
if [ ! -x /usr/sbin/dovecot ]; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends dovecot-imapd
fi
export DOVECOT=/usr/sbin/dovecot

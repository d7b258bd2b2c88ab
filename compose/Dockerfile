# The lab's root tree as an image, for hosts that cannot run `pq5g setup`. From the top of a checkout:
#
#     docker build -f compose/Dockerfile -t pq5g .
#
# A test holds the packages to those of harness/internal/roottree/tree.sh.
ARG BASE=debian:trixie
ARG GO=golang:1.26-trixie

FROM ${BASE} AS strongswan
ARG DEBIAN_FRONTEND=noninteractive
# The recipe finds Debian's sources through sources.list. The base image has debian.sources in its place.
RUN touch /etc/apt/sources.list \
 && find /etc/apt/sources.list.d -name '*.sources' -exec sed -i 's/^Types: deb$/& deb-src/' {} + \
 && apt-get update \
 && apt-get install --yes --no-install-recommends \
    build-essential autoconf automake libtool pkgconf bison flex gperf gettext autopoint python3 libssl-dev
COPY strongswan/build.sh /build.sh
RUN sh /build.sh

FROM ${BASE} AS tree
ARG DEBIAN_FRONTEND=noninteractive
RUN printf 'path-exclude=%s\n' '/usr/share/man/*' '/usr/share/locale/*' >/etc/dpkg/dpkg.cfg.d/pq5g \
 && apt-get update \
 && apt-get install --yes --no-install-recommends \
    openssl tshark tcpdump iproute2 iputils-ping procps kmod netbase iperf3 ethtool iptables testssl.sh sslscan \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* \
 && mkdir -p /lab /results /etc/pq5g /usr/lib/modules
COPY --from=strongswan /out/usr /usr
COPY --from=strongswan /out/etc /etc
ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/usr/lib/ipsec

# This comes after tree, since the classic builder builds every stage before its target.
FROM ${GO} AS binary
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG COMMIT=unknown
RUN CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags "-X pq5g/harness/internal/lab.commit=${COMMIT}" -o /pq5g ./cmd/pq5g

FROM tree
COPY --from=binary /pq5g /usr/local/bin/pq5g
CMD ["pq5g"]

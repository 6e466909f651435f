import { join } from 'node:path';
import type { ControlPlane } from '../control-plane.ts';

// These addresses exist only inside QEMU. It drops everything but connections to the `kubernetes` Service's address,
// which it hands to the API server on the host's loopback. So no kube-proxy is needed either.
export const API_ADDRESS = '10.96.0.1';
export const NETWORK = '10.96.0.0/16';

/** A cluster has two seats for guests, with a cable between them. */
export type Seat = 1 | 2;

export const nodeAddress = (seat: Seat) => `10.96.1.${seat}`;
export const podNetwork = (seat: Seat) => `10.96.${seat + 1}.0/24`;
const otherThan = (seat: Seat) => (seat === 1 ? 2 : 1);

/** Returns the option that makes a port of API_ADDRESS lead to a port on the host's loopback. */
export const wayToHost = (port: number, hostPort: number | string = port) =>
  `,guestfwd=tcp:${API_ADDRESS}:${port}-cmd:busybox nc 127.0.0.1 ${hostPort}`;

/** A guest's network cards. On the first, API_ADDRESS leads to `port` on the host's loopback. */
export function networkCards(cluster: ControlPlane, seat: Seat, port: number | string, forwardedPort?: number) {
  const forward = forwardedPort ? `,hostfwd=tcp:127.0.0.1:${forwardedPort}-${nodeAddress(seat)}:${forwardedPort}` : '';
  const end = (each: Seat) => join(cluster.directory, `cable-${each}`);
  return {
    network: `restrict=on,ipv6=off,net=${NETWORK}${forward}${wayToHost(443, port)}`,
    cable: { own: end(seat), other: end(otherThan(seat)), mac: `52:54:00:00:01:0${seat}` },
  };
}

/** The commands that set those cards up after each boot. */
export function networkCommands(seat: Seat) {
  const other = otherThan(seat);
  return [
    `ip address replace ${nodeAddress(seat)}/16 dev eth0`,
    'ip link set eth0 up',
    'ip link set eth1 up mtu 9000',
    `ip route replace ${nodeAddress(other)} dev eth1`,
    `ip route replace ${podNetwork(other)} via ${nodeAddress(other)} dev eth1`,
  ];
}

/** Scripts for either guest. The cut is silent, as a pulled cable is: nobody is told that packets are lost. */
export const CUT_LINK = 'tc qdisc replace dev eth1 root pfifo limit 0';
export const MEND_LINK = 'tc qdisc del dev eth1 root';

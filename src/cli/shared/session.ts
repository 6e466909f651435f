import { Client } from '../../kube/client.ts';
import { loadUserConfig, type KubeConfig } from '../../kube/config.ts';
import { Transport } from '../../kube/transport.ts';
import { styleFor, type Style } from './style.ts';
import { printData, printLines } from './terminal.ts';
import { shellLine } from './text.ts';

export interface SessionFlags {
  kubeconfig?: string;
  context?: string;
  as?: string;
  asGroup?: string[];
  namespace?: string;
  output?: 'json' | 'yaml';
}

/** One run of a plugin command: its cluster, its namespace and its output. */
export class Session {
  readonly config: KubeConfig;
  readonly client: Client;
  /** The transport serves the few requests that the client has no method for. */
  readonly transport: Transport;
  /** From -n, else the context, else `default`. */
  readonly namespace: string;
  /** From -n alone. The command then lists and changes only what belongs to that namespace. */
  readonly scope: string | undefined;
  readonly #flags: SessionFlags;

  constructor(flags: SessionFlags) {
    this.#flags = flags;
    this.config = loadUserConfig(flags);
    this.client = new Client(this.config);
    this.transport = new Transport(this.config);
    this.scope = flags.namespace;
    this.namespace = [flags.namespace, this.config.namespace].find(Boolean) ?? 'default';
  }

  /** Prints the command's result on standard output: `data` if -o was given, else the lines that `render` returns. */
  print(data: object, render: (style: Style) => string[]): void {
    const { output } = this.#flags;
    if (output) printData(data, output);
    else printLines(render(styleFor(process.stdout)));
  }

  /** Whether -n, if it was given, covers something of this namespace. What has no namespace is outside any. */
  covers(namespace: string | undefined): boolean {
    return this.scope === undefined || this.scope === namespace;
  }

  /** Refuses something that the user has named, such as a volume, if its claim is not in the namespace of -n. */
  requireCovered(subject: string, namespace: string | undefined): void {
    if (this.covers(namespace)) return;
    const home = namespace ? `namespace ${namespace}` : 'no namespace';
    throw new Error(`${subject} belongs to ${home}, and -n says ${this.scope ?? ''}: correct -n, or leave it out`);
  }

  /** Formats a kubectl command for the user, with the flags that chose this cluster so that it acts on the same one. */
  kubectl(args: string[]): string {
    const { kubeconfig, context, as, asGroup = [] } = this.#flags;
    const given = Object.entries({ kubeconfig: [kubeconfig], context: [context], as: [as], 'as-group': asGroup });
    const cluster = given.flatMap(([flag, values]) => values.flatMap((value) => (value ? [`--${flag}`, value] : [])));
    return shellLine(['kubectl', ...args, ...cluster]);
  }

  close(): void {
    this.client.close();
    this.transport.close();
  }
}

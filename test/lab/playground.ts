// make lab. The running programs keep this process alive, and its end stops them.
import { copyFileSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { atExit, repository } from './process.ts';
import { startShowcase, storageOn, volumeManifest } from './showcase.ts';

const lab = await startShowcase('10s');
const [first, second] = [lab.node('worker-1'), lab.node('worker-2')];

const kubeconfig = join(repository, '.lab/kubeconfig');
mkdirSync(join(repository, '.lab'), { recursive: true });
copyFileSync(lab.cluster.kubeconfig, kubeconfig);
atExit(() => rmSync(kubeconfig, { force: true }));

const nodeFile = join(lab.directory, `${second.name}.yaml`);
writeFileSync(nodeFile, await lab.kubectl(['get', 'node', second.name, '--output=yaml']));

console.log(`
The cluster is up. In another shell of the same user:

export KUBECONFIG=${kubeconfig} PATH=${join(repository, '.tools/env/bin')}:$PATH
kubectl get localpools,localnodes
kubectl apply -f - <<EOF
${volumeManifest('db-0', second.name, '1Gi')}EOF
kubectl get localvolumes

Each node's disk:
  ${(await storageOn(first)).command}    # ${first.name}
  ${(await storageOn(second)).command}    # ${second.name}
Lose ${second.name} (--node-grace is 10s), and bring it back:
  kill -STOP ${second.agent.process?.pid}; kubectl delete node ${second.name}
  kubectl create -f ${nodeFile}; kill -CONT ${second.agent.process?.pid}
Metrics:
${lab.programs.map((program) => `  curl http://${program.address}/metrics    # ${program.name}`).join('\n')}
Logs:
  ${lab.directory}/*.log

The nodes have no kubelet: claims bind and pods are scheduled, but no container runs.
Ctrl-C stops the cluster and removes all of it.`);

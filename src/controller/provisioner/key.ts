import { isKeyBackedUp, KEY_IS_BACKED_UP } from '../../api/data-key.ts';
import type { LocalPool } from '../../api/local-pool.ts';
import { whatOutlivesKey } from '../../binding/outlived-key.ts';
import type { Request } from '../../binding/request.ts';
import type { StorageClass } from '../../kube/types.ts';

/** Refuses a volume whose data would be kept after its only key has gone. */
export function keyRefusal(request: Request, storageClass: StorageClass, pool: LocalPool): string | undefined {
  const setting = whatOutlivesKey(request, pool);
  if (!setting || isKeyBackedUp(storageClass)) return undefined;
  const { name } = storageClass.metadata;
  return (
    `StorageClass ${name} has its key in the claim's namespace. If that is deleted, ${setting} keeps data that nothing ` +
    'can open. Make the class anew with a Secret in another namespace. Or, if the Secret is backed up: ' +
    `kubectl annotate storageclass ${name} ${KEY_IS_BACKED_UP}=true`
  );
}

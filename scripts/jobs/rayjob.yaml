# The nightly job under KubeRay 1.6 or later: `kubectl create -f scripts/jobs/rayjob.yaml` starts one night.
# It needs the image built from the Dockerfile beside this file, and a volume claim named cudnn-sweep.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  generateName: cudnn-sweep-
spec:
  entrypoint: >-
    /opt/cudnn-sweep/scripts/nightly --reports /data/reports
    results=/data/results 'cudnn=[wheel,latest]' workers=4 gpu_wait_s=1800
  backoffLimit: 2 # a new attempt resumes the night's runs
  activeDeadlineSeconds: 28800
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    # KubeRay submits the job only when all `replicas` are up. So there are none: the sweep asks the
    # autoscaler for the GPUs of `workers`, and starts on the first that comes.
    enableInTreeAutoscaling: true
    autoscalerOptions:
      idleTimeoutSeconds: 600 # keeps the nodes, and the releases that they installed, between suites
    headGroupSpec:
      rayStartParams:
        num-gpus: "0"
      template:
        spec:
          containers:
            - name: head
              image: &image registry.example.com/cudnn-sweep:latest
              resources:
                limits: {cpu: "4", memory: 16Gi}
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - name: data # only the driver writes, so the workers need no volume
              persistentVolumeClaim: {claimName: cudnn-sweep}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                resources:
                  limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

apiVersion: apps/v1
kind: Deployment
metadata: {name: tiny}
spec:
  selector: {matchLabels: {app: tiny}}
  template:
    metadata: {labels: {app: tiny}}
    spec:
      hostNetwork: {{ .Values.hostNetwork | default false }}
      containers:
        - name: tiny
          image: {{ required "an image is needed" .Values.image }}
          args: [{{ .Values.domain }}]
          resources: {{ toJson .Values.resources }}
          securityContext:
            {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}

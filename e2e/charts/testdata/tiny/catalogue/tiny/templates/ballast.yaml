{{- /* Each fits into a ConfigMap, and the two do not fit into a release. */}}
{{- if .Values.ballast }}
{{- range until 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: ballast{{ . }}}
data: {noise: "{{ randBytes (int $.Values.ballast) }}"}
{{- end }}
{{- end }}

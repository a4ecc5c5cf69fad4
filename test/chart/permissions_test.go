//go:build e2e

package chart

import (
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway-ml/slipway/internal/check"
)

// holdRolesToNeeds wants each process to have all that `slipway check` asks for it, and nothing besides.
func holdRolesToNeeds(t *testing.T, m manifest) {
	t.Helper()
	settings := m.settings(t)
	for _, process := range check.Processes {
		needed, granted := check.Permissions(settings, process), grantedTo(t, m, "slipway-"+process)
		for _, p := range uncovered(needed, granted) {
			t.Errorf("the %s lacks %+v", process, p)
		}
		for _, p := range uncovered(granted, needed) {
			t.Errorf("the %s does not need %+v", process, p)
		}
	}
}

func uncovered(permissions, by []check.Permission) []check.Permission {
	return slices.DeleteFunc(slices.Clone(permissions), func(p check.Permission) bool {
		return slices.ContainsFunc(by, func(wide check.Permission) bool {
			return wide.Verb == p.Verb && wide.Group == p.Group && wide.Resource == p.Resource &&
				slices.Contains([]string{"", p.Name}, wide.Name) && slices.Contains([]string{"", p.Namespace}, wide.Namespace)
		})
	})
}

func grantedTo(t *testing.T, m manifest, account string) (granted []check.Permission) {
	t.Helper()
	roles := objects[rbacv1.Role](t, m, "Role", "ClusterRole")
	for _, binding := range objects[rbacv1.RoleBinding](t, m, "RoleBinding", "ClusterRoleBinding") {
		if !slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool { return s.Name == account }) {
			continue
		}
		i := slices.IndexFunc(roles, func(r rbacv1.Role) bool {
			return r.Kind == binding.RoleRef.Kind && r.Name == binding.RoleRef.Name && r.Namespace == binding.Namespace
		})
		if i < 0 {
			t.Fatalf("%s binds a role that the chart does not have there", binding.Name)
		}
		for _, rule := range roles[i].Rules {
			granted = append(granted, spelledOut(rule, binding.Namespace)...)
		}
	}
	return granted
}

func spelledOut(rule rbacv1.PolicyRule, namespace string) (all []check.Permission) {
	if len(rule.ResourceNames) == 0 {
		rule.ResourceNames = []string{""}
	}
	p := check.Permission{Namespace: namespace}
	for _, p.Group = range rule.APIGroups {
		for _, p.Resource = range rule.Resources {
			for _, p.Name = range rule.ResourceNames {
				for _, p.Verb = range rule.Verbs {
					all = append(all, p)
				}
			}
		}
	}
	return all
}

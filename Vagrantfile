# Blank virtual machines for real RKE2, and their inventory in .vagrant/drover/inventory. See docs/lab.md.
require "fileutils"
require "json"
require "shellwords"
require "yaml"

state = File.expand_path(File.join(ENV.fetch("VAGRANT_DOTFILE_PATH", ".vagrant"), "drover"), __dir__)
FileUtils.mkdir_p(state, mode: 0o700)

# Each is set as DROVER_<NAME>, and remembered, so that a later command sees the same machines.
defaults = {
  "servers" => "3", "agents" => "1", "etcd" => "0", "spares" => "0", "box" => "generic/debian12",
  "subnet" => "192.168.56", "cpus" => "2", "server_memory" => "4096", "agent_memory" => "2048",
}
settings_file = File.join(state, "settings.json")
remembered = File.exist?(settings_file) ? JSON.parse(File.read(settings_file)) : {}
settings = defaults.to_h do |name, default|
  given = ENV.fetch("DROVER_#{name.upcase}", "")
  [name, given.empty? ? remembered.fetch(name, default) : given]
end
number = lambda do |name, range|
  value = Integer(settings[name], 10, exception: false)
  range.cover?(value) ? value : abort("DROVER_#{name.upcase} must be a number from #{range.min} to #{range.max}.")
end
unless settings["subnet"].match?(/\A\d+\.\d+\.\d+\z/) && settings["subnet"].split(".").all? { |part| part.to_i < 256 }
  abort("DROVER_SUBNET must be the first three numbers of an address, such as 192.168.56.")
end
cpus = number.call("cpus", 2..256)

machines = { "server" => "servers", "agent" => "agents", "etcd" => "etcd", "spare" => "spares" }.each_with_index.flat_map do |(kind, count), block|
  # Preflight refuses smaller machines.
  memory = kind == "agent" ? number.call("agent_memory", 1280..1_048_576) : number.call("server_memory", 3584..1_048_576)
  (1..number.call(count, 0..49)).map do |i|
    { name: "#{kind}#{i}", kind: kind, address: "#{settings['subnet']}.#{10 + 50 * block + i}", memory: memory }
  end
end

# The host keys are made here, so drover checks them from the first login, and a machine that is made anew keeps its own.
key = lambda do |name|
  path = File.join(state, name)
  File.exist?(path) || system("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path) || abort("ssh-keygen could not write #{path}.")
  { path: path, private: File.read(path), public: File.read("#{path}.pub").strip }
end
login = key.call("id_ed25519")
machines.each { |machine| machine[:key] = key.call("#{machine[:name]}_host_key") }

# The inventory is the user's to edit until the settings change.
inventory = File.join(state, "inventory")
if settings.merge("format" => 1) != remembered || !File.exist?(inventory)
  group = lambda do |kind|
    members = machines.select { |machine| machine[:kind] == kind }
    members = machines.select { |machine| machine[:kind] == "server" } if members.empty?
    { "hosts" => members.to_h { |machine| [machine[:name], {}] } }
  end
  known_hosts = File.join(state, "known_hosts")
  FileUtils.mkdir_p(File.join(inventory, "group_vars", "all"))
  File.write(known_hosts, machines.map { |machine| "#{machine[:address]} #{machine[:key][:public]}\n" }.join)
  File.write(File.join(inventory, "hosts.yml"), YAML.dump("all" => {
    "hosts" => machines.to_h { |machine| [machine[:name], { "ansible_host" => machine[:address], "ip" => machine[:address].dup }] },
    "children" => { "kube_control_plane" => group.call("server"), "etcd" => group.call("etcd"), "kube_node" => group.call("agent") },
  }))
  File.write(File.join(inventory, "group_vars", "all", "vagrant.yml"), YAML.dump(
    "ansible_user" => "vagrant",
    "ansible_ssh_private_key_file" => login[:path],
    "ansible_ssh_common_args" => "-o #{Shellwords.escape(%(UserKnownHostsFile="#{known_hosts}"))}",
  ))
  File.write(settings_file, JSON.pretty_generate(settings.merge("format" => 1)))
end

Vagrant.configure("2") do |config|
  config.vm.box = settings["box"]
  config.vm.synced_folder ".", "/vagrant", disabled: true

  machines.each do |machine|
    config.vm.define machine[:name] do |node|
      node.vm.hostname = machine[:name]
      node.vm.network "private_network", ip: machine[:address]
      node.vm.provider "libvirt" do |libvirt|
        libvirt.default_prefix = "drover-#{settings['subnet']}-"
        libvirt.cpus = cpus
        libvirt.memory = machine[:memory]
      end
      node.vm.provider "virtualbox" do |virtualbox|
        virtualbox.linked_clone = true
        virtualbox.cpus = cpus
        virtualbox.memory = machine[:memory]
      end
      node.vm.provision "shell", inline: <<~SCRIPT
        set -eu
        umask 077
        printf %s '#{machine[:key][:private]}' >/etc/ssh/ssh_host_ed25519_key
        echo '#{machine[:key][:public]}' >/etc/ssh/ssh_host_ed25519_key.pub
        grep -qF '#{login[:public]}' ~vagrant/.ssh/authorized_keys || printf '\\n%s\\n' '#{login[:public]}' >>~vagrant/.ssh/authorized_keys
        systemctl restart ssh 2>/dev/null || systemctl restart sshd
      SCRIPT
    end
  end
end

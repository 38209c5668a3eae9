"""Synthetic output of lscpu."""


def lscpu(family, model, name, stepping=1, sockets=2):
    vendor = "GenuineIntel" if family == 6 else "AuthenticAMD"
    fields = {"Vendor ID": vendor, "Model name": name, "CPU family": family, "Model": model, "Stepping": stepping}
    fields |= {"Thread(s) per core": 2, "Socket(s)": sockets}
    return "".join(f"  {key + ':':<22}{value}\n" for key, value in fields.items()).encode()


SAPPHIRE_RAPIDS = lscpu(6, 143, "Intel(R) Xeon(R) Processor")

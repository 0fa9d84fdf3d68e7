from mls_driver.referee.packet_table import KEPT_BYTES, PacketTable


def test_every_packet_is_found_but_only_the_recent_ones_are_kept():
    def packet(number):
        return bytes(KEPT_BYTES // 8) + bytes([number]) + bytes(KEPT_BYTES // 8 - 1)

    table = PacketTable()
    table[b"short"] = -1
    for number in range(6):
        table[packet(number)] = number
    assert [table.get(packet(number)) for number in range(7)] == [*range(6), None]
    assert (b"short" in table, packet(0) in table, packet(6) in table) == (True, True, False)
    assert dict(table.items()) == {packet(number): number for number in range(2, 6)}

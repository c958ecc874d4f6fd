"""What a verb wants done, and what an operation's wording says that it does."""

import re
from collections.abc import Mapping, Sequence
from enum import IntEnum

from routebus.text.words import stem, words


class Action(IntEnum):
    """`OTHER` is a change that none of the rest describes, such as restarting or merging."""

    UNKNOWN = 0
    LIST = 1
    READ = 2
    CREATE = 3
    UPDATE = 4
    DELETE = 5
    OTHER = 6


READS = (Action.LIST, Action.READ)


def _by_word(table: Mapping[Action, str]) -> dict[str, Action]:
    return {verb: action for action, text in table.items() for verb in words(text)}


_ENGLISH = _by_word(
    {
        Action.LIST: "list enumerate browse",
        Action.READ: """get show display view see read fetch retrieve find search look lookup query check
            describe inspect tell give print obtain download count locate know""",
        Action.CREATE: """create add make new post insert register submit publish upload send book reserve
            place start open file schedule buy purchase order comment""",
        Action.UPDATE: """update edit change modify set patch put rename replace move adjust alter close
            reopen mark enable disable assign reschedule""",
        Action.DELETE: """delete remove destroy drop erase purge wipe clear kill terminate cancel revoke
            discard uninstall unregister truncate""",
        Action.OTHER: """restart reboot stop suspend pause resume merge transfer approve reject deploy install
            reset restore lock unlock sell pay refund archive invite follow subscribe commit push
            fork star pin""",
    }
)
# Spanish, Portuguese, French, German and Russian, whose verbs may stand anywhere in the sentence.
FOREIGN_VERBS = _by_word(
    {
        Action.LIST: "listar enumera liste lister auflisten перечисли",
        Action.READ: """muestra muestrame mostrar busca buscar obten obtener consulta consultar dime dame
            encuentra recupera revisa comprueba mostre affiche montre cherche trouve
            zeige zeig suche finde prufe hole покажи найди""",
        Action.CREATE: """crea crear anade agrega envia enviar compra comprar reserva registra publica sube
            inicia abre crie criar cree creer ajoute envoie achete erstelle erstellen hinzufugen fuge sende
            senden kaufe buche bestelle starte eroffne создай добавь отправь""",
        Action.UPDATE: """actualiza actualizar cambia cambiar modifica modificar edita editar ajusta mueve
            cierra renombra activa desactiva asigna atualize altere modifie aktualisiere aktualisieren andere
            andern bearbeite bearbeiten setze verschiebe schliesse aktiviere deaktiviere обнови измени""",
        Action.DELETE: """elimina eliminar borra borrar cancela cancelar revoca exclua apague supprime
            supprimer efface annule losche loschen entferne entfernen storniere stornieren удали удалить
            отмени""",
        Action.OTHER: """reinicia deten suspende fusiona transfiere aprueba rechaza instala restablece
            restaura bloquea vende paga reembolsa archiva invita redemarre arrete transfere vends stoppe
            sperre ubertrage uberweise genehmige installiere verkaufe bezahle erstatte archiviere
            перезапусти останови""",
    }
)
VERBS = FOREIGN_VERBS | _ENGLISH
FURTHER_VERBS = _by_word(
    {
        Action.UPDATE: """activate deactivate append prepend increase decrease raise lower bump toggle turn
            switch reassign retitle unassign unarchive unpause unhide resolve""",
        Action.OTHER: """abort acknowledge attach block ban deny detach dismiss expire grant hide kick
            mute promote prune share relaunch rerun retry rotate silence snooze squash rebase trigger
            amend revert undo rollback redact resend renew regenerate evict disconnect unlink
            unblock unfollow unmute unpin unpublish unstar unsubscribe unwatch""",
    }
)
"""Verbs that only ever order a change, but that say too little of how operations are worded to rank by."""

KNOWN_VERBS = FURTHER_VERBS | VERBS

SAME_VERB = {
    stem(verb): tuple(map(stem, group.split()))
    for group in (
        "restart reboot relaunch",
        "stop halt terminate kill abort end",
        "cancel abort",
        "retry rerun",
        "trigger run launch start execute kick",
        "resume unpause",
        "reject deny decline",
        "mute silence snooze",
        "subscribe watch follow",
        "unsubscribe unwatch unfollow",
        "buy purchase order",
        "book reserve",
        "send post",
        "rename move",
        "enable activate",
        "disable deactivate",
    )
    for verb in group.split()
}
SAME_VERB[stem("move")] += (stem("transfer"),)

# Chinese, Japanese and Korean verbs are found anywhere, since no space or position marks them.
_UNSPACED = {
    action: re.compile("|".join(verbs.split()))
    for action, verbs in {
        Action.DELETE: "删除 刪除 移除 取消 削除 消去 取り消 キャンセル 삭제 제거 취소 지워",
        Action.UPDATE: """更新 修改 更改 変更 編集 修正 設定し 移動し 閉じて 割り当て 변경 수정 편집 업데이트
            바꿔 설정해 이동해 옮겨 닫아 할당해""",
        Action.CREATE: """创建 新建 添加 发送 作成 追加 登録 送信 購入 予約し 注文し 開始し 投稿し
            アップロード 생성 추가 등록 만들어 보내 구매 예약해 주문해 시작해 업로드 전송""",
        Action.OTHER: """重启 停止 批准 安装 退款 再起動 承認し 転送し 統合し 売却し 返金し リセット
            インストール 재시작 중지해 정지해 승인해 병합해 이체해 판매해 환불해 초기화 설치해""",
        Action.LIST: "列出 一覧 목록",
        Action.READ: """显示 查看 查询 搜索 查找 表示 検索 取得 確認 教えて 見せて 探して 調べて
            조회 검색 확인 보여 알려 찾아 가져와""",
    }.items()
}

ALSO_NOUNS = frozenset(
    words("""new post book place file schedule purchase order open start set patch put count query view change
    silence trigger block squash ban share
    transfer archive lock comment commit push resume stop refund drop mark clear
    fork star pin""")
)
_DETERMINERS = frozenset(
    words("a an the my our this that these all some me us it up on to new one two three")
)
_METHODS = {"GET": Action.READ, "HEAD": Action.READ, "PUT": Action.UPDATE, "PATCH": Action.UPDATE}


def plain_verb(gerund: str) -> str:
    """The known verb of "deleting" or "stopping", else the word itself."""
    root = gerund.removesuffix("ing")
    return next((form for form in (root, f"{root}e", root[:-1]) if form in KNOWN_VERBS), gerund)


def unspaced_action(text: str) -> Action | None:
    return next((action for action, verbs in _UNSPACED.items() if verbs.search(text)), None)


def operation_action(
    name: Sequence[str], summary: Sequence[str], method: str | None, read_only: bool | None
) -> Action:
    """What is declared outweighs the wording: `deleteInfo` on a GET is a read."""
    if method == "DELETE" and not read_only:
        return Action.DELETE
    worded = _worded(name, summary) or _METHODS.get(method or "", Action.UNKNOWN)
    if read_only:
        return worded if worded in READS else Action.READ
    # A search sent by POST is not read-only to policy, but it answers a request to read.
    if read_only is False and (not worded or (worded in READS and method != "POST")):
        return Action.OTHER
    return worded


def _worded(name: Sequence[str], summary: Sequence[str]) -> Action:
    opening = summary[0] if summary else ""
    forms = (opening, opening.removesuffix("s"), opening.removesuffix("es"))
    verb = next((form for form in forms if form in _ENGLISH), "")
    if verb in ALSO_NOUNS and verb not in name[:1] and _DETERMINERS.isdisjoint(summary[1:2]):
        verb = ""
    described = _ENGLISH.get(verb, Action.UNKNOWN)
    named = next((_ENGLISH[word] for word in name if word in _ENGLISH and word not in ALSO_NOUNS), None)
    action = described if not named or (named in READS and described and described not in READS) else named
    if action is Action.READ and not {"list", "all"}.isdisjoint([*name[-2:], *summary[:3]]):
        return Action.LIST
    return action
